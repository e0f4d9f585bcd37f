library_sources += files(
  'address.cpp',
  'cancel.cpp',
  'free_memory.cpp',
  'lock_file.cpp',
  'module_files.cpp',
  'position_marks.cpp',
  'standard_output.cpp',
  'system.cpp',
  'text.cpp',
  'whole_file.cpp',
  'workers.cpp',
)
