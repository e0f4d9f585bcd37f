library_sources += files(
  'admission.cpp',
  'closing.cpp',
  'copy_fallback.cpp',
  'exposure.cpp',
  'reconnection.cpp',
  'start_gate.cpp',
)
