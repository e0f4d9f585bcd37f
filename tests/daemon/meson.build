if not is_variable('framelaned')
  subdir_done()
endif

daemon_test_args = prometheus.found() ? ['-DFRAMELANE_TEST_METRICS'] : []
if have_opencl
  daemon_test_args += '-DFRAMELANE_TEST_OPENCL'
endif
if libsystemd.found()
  daemon_test_args += '-DFRAMELANE_TEST_UNIT="@0@/apps/framelaned/framelaned.service"'.format(
    meson.project_build_root(),
  )
endif
nap_module = shared_module(
  'nap', 'nap_module.cpp',
  name_prefix: '',
  dependencies: framelane_dep,
  override_options: test_options,
)
daemon_test_args += '-DFRAMELANE_TEST_MODULES="@0@"'.format(meson.current_build_dir())
daemon_fixture = static_library('daemon-fixture', 'daemon.cpp', dependencies: test_dep, override_options: test_options)

test(
  'daemon',
  executable(
    'daemon-tests',
    files(
      'command_test.cpp', 'config_test.cpp', 'control_test.cpp', 'live_test.cpp', 'observing_test.cpp',
      'resilience_test.cpp', 'supervisor_test.cpp',
    ),
    cpp_args: daemon_test_args,
    link_with: daemon_fixture,
    dependencies: [framelaned_parts, test_dep],
    override_options: test_options,
  ),
  depends: [framelane_cli, framelaned, nap_module],
  protocol: 'gtest',
  suite: 'daemon',
  timeout: 1200,
)

if have_opencl and have_vulkan
  test(
    'chains',
    find_program('with-card'),
    args: executable(
      'chain-tests', 'chain_test.cpp',
      link_with: daemon_fixture,
      dependencies: test_dep,
      override_options: test_options,
    ),
    env: {
      'FRAMELANE_BUILD': meson.project_build_root(),
      'FRAMELANE_TEST_OPENCL': 'khr',
      'OPENCL_LAYERS': strict_opencl_layer.full_path(),
    },
    depends: [card_model, framelane_cli, framelaned, strict_opencl_layer],
    protocol: 'gtest',
    suite: ['guest', 'daemon'],
    priority: 1,
    timeout: 1800,
  )
endif

if libsystemd.found() and prometheus.found()
  test(
    'service',
    find_program('../../scripts/guest'),
    args: [
      '--timeout', '1200', '--module', 'vivid n_devs=1 node_types=0x1', '--module', 'snd-aloop',
      meson.current_source_dir() / 'service_test.sh', meson.project_build_root(),
    ],
    env: {'FRAMELANE_BUILD': meson.project_build_root()},
    depends: [framelane_cli, framelaned, linked_modules],
    protocol: 'tap',
    suite: ['guest', 'daemon', 'extended'],
    priority: 1,
    timeout: 1500,
  )
endif
