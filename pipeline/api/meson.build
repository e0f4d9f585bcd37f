library_sources += files(
  'catalog.cpp',
  'cuda.cpp',
  'file_guard.cpp',
  'functions.cpp',
  'input.cpp',
  'listings.cpp',
  'modules.cpp',
  'output.cpp',
  'pipeline.cpp',
  'probes.cpp',
  'processor.cpp',
  'report_file.cpp',
)
