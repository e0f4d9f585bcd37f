library_sources += configure_file(
  input: 'source.h.in',
  output: 'source.h',
  configuration: {'DEINTERLACE': fs.read(device_code / 'gpu/deinterlace.inc')},
)
library_sources += files('deinterlacer.cpp')
