# The code is left out.
