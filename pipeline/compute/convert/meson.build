library_sources += configure_file(
  input: 'source.h.in',
  output: 'source.h',
  configuration: {
    'FORMATS': fs.read(device_code / 'gpu/convert_formats.inc'),
    'COLOUR': fs.read(device_code / 'gpu/convert_colour.inc'),
    'CONVERT': fs.read(device_code / 'gpu/convert.inc'),
  },
)
library_sources += files('blocks.cpp', 'converter.cpp', 'device_plan.cpp')
