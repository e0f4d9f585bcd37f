allocation_counter = shared_module('allocation-counter', 'allocation_counter.cpp')

test(
  'system',
  executable(
    'system-tests',
    files('cli_test.cpp', 'main_job_test.cpp'),
    dependencies: test_dep,
    # The reference for the real clip is too slow unoptimised.
    override_options: ['optimization=1', 'unity=on'],
  ),
  # A sanitizer has a heap of its own, and maps memory as it goes.
  args: sanitized ? ['--gtest_filter=-*PerFrame'] : [],
  depends: [framelane_cli, allocation_counter],
  env: {'FRAMELANE_ALLOCATION_COUNTER': allocation_counter.full_path()},
  protocol: 'gtest',
  suite: 'system',
  timeout: 1200,
)

# Each public header must compile alone, with no include path but its own. The interop headers also need
# their API's, which are the system's.
test(
  'headers',
  find_program('public_headers.sh'),
  args: [meson.project_source_root() / 'pipeline/include'] + cpp.cmd_array(),
  protocol: 'tap',
  suite: ['install', 'no-sanitizer'],
  timeout: 600,
)

if have_opencl and have_vulkan
  test(
    'doctor',
    find_program(meson.project_source_root() / 'scripts/with-mesa'),
    args: [files('doctor.sh'), framelane_cli],
    env: strict_gpu_env,
    depends: strict_gpu_depends,
    protocol: 'tap',
    suite: 'system',
    timeout: 900,
  )
endif

test('layers', find_program('layers.sh'), protocol: 'tap', suite: ['system', 'no-sanitizer'])
