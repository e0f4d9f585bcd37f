# Only libfabric's headers: library.cpp loads it when a stage first needs it.
libfabric = dependency('libfabric', version: '>= 1.17', required: get_option('fabric'), include_type: 'system')
libsodium = dependency('libsodium', required: get_option('fabric'), include_type: 'system')
have_fabric = libfabric.found() and libsodium.found()
config.set10('FRAMELANE_HAVE_FABRIC', have_fabric)

if not have_fabric
  library_sources += files('probe_absent.cpp')
  subdir_done()
endif

library_sources += files(
  'address.cpp',
  'channel.cpp',
  'domain.cpp',
  'endpoint.cpp',
  'key.cpp',
  'library.cpp',
  'loopback_pair.cpp',
  'peer.cpp',
  'probe.cpp',
  'protocol.cpp',
  'puller.cpp',
  'queues.cpp',
  'region.cpp',
  'registry.cpp',
  'server.cpp',
  'server_admission.cpp',
  'server_connections.cpp',
  'session.cpp',
  'socket.cpp',
)
library_deps += [
  libfabric.partial_dependency(compile_args: true, includes: true),
  libsodium,
  dependency('dl'),
]
