version: 1
time_zone: UTC
deadline: 2027-02-05 23:59
late_percent_per_day: 10
