# Each day's temperature curve at New York's three airports, as four Haar coefficients.
input: {path: data/weather.parquet, columns: [origin, time_hour, temp]}
steps:
  # Some hours are absent. On a grid of 90 minutes a day has 16 values, and Haar needs no padding.
  - resample: {along: time_hour, every: 90min, by: origin, statistic: mean}
  - impute_interpolate: {columns: [temp], along: time_hour, by: origin, max_gap: 4}
  # About the mean, the share of energy tells of the weather rather than of Fahrenheit's zero.
  - scale_center: {columns: [temp]}
  # One row a day, from the first reading at 06:00 UTC. A day with a longer gap stays missing.
  - segment: {columns: [temp], size: 16, by: origin, remainder: drop, into: day}
  # haar_0 is the day's level, haar_1 its first half against its second, and the other two split
  # each half again. `dprep show out/daily_curves.dprep` tells how much of the curves that keeps.
  - reduce_haar: {columns: [temp], keep: 4}
output: out/daily_curves
