# Hourly weather at New York's three airports, made ready for a model of visibility.
input: data/weather.parquet
passthrough: [year, month, day, hour]
target: visib
steps:
  - split: {fractions: {train: 0.8, test: 0.2}, by: origin, seed: 7}
  # From here on, steps learn from the training rows alone.
  - impute_em: {columns: [temp, dewp, humid, wind_speed, pressure]}
  - impute_mean: {columns: [wind_dir, wind_gust], by: origin}
  - scale_zscore: {}
output: out/weather
