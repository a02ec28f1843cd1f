"""The students' leaderboard: who is on it, under which alias, and in which place."""
