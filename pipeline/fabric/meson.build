# Only the headers of these three are used: they are loaded when a stage first needs them.
libfabric = dependency('libfabric', version: '>= 1.17', required: get_option('fabric'), include_type: 'system')
libssl = dependency('libssl', version: '>= 3.0', required: get_option('fabric'), include_type: 'system')
libgcrypt = dependency('libgcrypt', version: '>= 1.10', required: get_option('fabric'), include_type: 'system')
have_fabric = libfabric.found() and libssl.found() and libgcrypt.found()
config.set10('FRAMELANE_HAVE_FABRIC', have_fabric)

if not have_fabric
  library_sources += files('probe_absent.cpp')
  subdir_done()
endif

library_sources += files(
  'channel.cpp',
  'domain.cpp',
  'encrypted_reader.cpp',
  'encrypted_sender.cpp',
  'endpoint.cpp',
  'gcrypt.cpp',
  'key.cpp',
  'library.cpp',
  'local_key.cpp',
  'loopback_pair.cpp',
  'one_sided_reader.cpp',
  'openssl.cpp',
  'peer.cpp',
  'pixel_cipher.cpp',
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
  'tls.cpp',
)
library_deps += [
  libfabric.partial_dependency(compile_args: true, includes: true),
  libgcrypt.partial_dependency(compile_args: true, includes: true),
  libssl.partial_dependency(compile_args: true, includes: true),
  dependency('dl'),
]
