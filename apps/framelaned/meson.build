libsystemd = dependency('libsystemd', required: get_option('systemd'))
microhttpd = dependency('libmicrohttpd', version: '>= 0.9.71', include_type: 'system', required: get_option('metrics'))
prometheus = dependency(
  'prometheus-cpp-core',
  include_type: 'system',
  required: get_option('metrics').require(microhttpd.found()),
)

framelaned_parts = declare_dependency(
  link_with: static_library(
    'framelaned-parts',
    files(
      'channel.cpp', 'command.cpp', 'completed_pipeline.cpp', 'config.cpp', 'described_stage.cpp', 'dry_run.cpp',
      'instance_lock.cpp', 'live_changes.cpp', 'log.cpp',
      'pending_config.cpp', 'privileges.cpp', 'process.cpp', 'required_positions.cpp', 'service.cpp',
      'stand_in.cpp', 'stream.cpp', 'supervisor.cpp', 'worker.cpp',
      prometheus.found() ? ['http_server.cpp', 'metrics.cpp'] : 'metrics_absent.cpp',
    ),
    cpp_args: '-DFRAMELANE_HAS_SYSTEMD=@0@'.format(libsystemd.found().to_int()),
    include_directories: private_includes,
    dependencies: [apps_common, fmt, json, toml, libsystemd, microhttpd, prometheus],
    override_options: apps_options,
    gnu_symbol_visibility: 'inlineshidden',
  ),
  include_directories: private_includes,
  dependencies: apps_common,
)

# It links the shared library as modules do, so that a process has only one copy of the library's state.
framelaned = executable(
  'framelaned', 'main.cpp',
  dependencies: [framelaned_parts, apps_base, framelane_dep, fmt],
  override_options: apps_options,
  gnu_symbol_visibility: 'inlineshidden',
  install: true,
)

# Beside the docs, so that installing never overwrites a config.
install_data('../../data/framelaned.toml', install_dir: get_option('datadir') / 'doc/framelane')

if libsystemd.found()
  framelaned_unit = configure_file(
    input: '../../data/framelaned.service.in',
    output: 'framelaned.service',
    configuration: {'bindir': get_option('prefix') / get_option('bindir')},
    install_dir: 'lib/systemd/system',
  )
  install_data('../../data/framelane.sysusers', install_dir: 'lib/sysusers.d', rename: 'framelane.conf')
endif
