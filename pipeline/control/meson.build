library_sources += files(
  'client.cpp',
  'endpoint.cpp',
  'protocol.cpp',
  'server.cpp',
)
