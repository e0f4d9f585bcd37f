library_sources += files(
  'allocators.cpp',
  'buffer.cpp',
  'cpu_access.cpp',
  'cpu_cache.cpp',
  'hugepages.cpp',
  'import.cpp',
  'slab.cpp',
  'transparent_pages.cpp',
)
