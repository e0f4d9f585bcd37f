capture_tests = executable(
  'capture-tests',
  'board_test.cpp',
  'chain_test.cpp',
  'faults_test.cpp',
  'formats_test.cpp',
  'join_test.cpp',
  'memory_test.cpp',
  'rig.cpp',
  'tap.cpp',
  cpp_args: is_variable('samples') ? '-DFRAMELANE_SAMPLES="@0@/samples"'.format(meson.project_build_root()) : [],
  dependencies: [test_dep, json],
  override_options: test_options,
)

# rig.h describes these devices. With 4 GiB, half of the guest's RAM lies beyond 32 address bits.
vivid_guest = [
  '--memory', '4G',
  '--append', 'hugepages=8',
  '--module', 'vivid n_devs=3 node_types=0x1,0x1,0x20001 multiplanar=1,2,1 allocators=0,0,1',
]
capture_gpus = have_opencl and have_vulkan and not sanitized
# These start many processes that load a GPU driver, which takes seconds on an emulated CPU.
slow_chains = 'Chain.TheManualsCameraCommandsRun:Chain.*PerFrame:Chain.*ReadsTheCaptureBufferItself'

test(
  'capture',
  guest,
  args: [
    vivid_guest, capture_gpus ? '--mesa' : [],
    capture_tests, '--gtest_filter=-' + (capture_gpus ? slow_chains : 'Chain*'),
  ],
  env: capture_gpus ? strict_gpu_env : {},
  depends: [framelane_cli, strict_gpu_depends, get_variable('sample_programs', [])],
  protocol: 'gtest',
  suite: ['guest', 'v4l2', 'sanitized-guest'],
  priority: 2,
  timeout: 1200,
)
if capture_gpus
  test(
    'capture-chain',
    guest,
    args: [vivid_guest, '--mesa', capture_tests, '--gtest_filter=' + slow_chains],
    env: strict_gpu_env,
    depends: [framelane_cli, get_variable('framelaned', []), strict_gpu_depends],
    protocol: 'gtest',
    suite: ['guest', 'v4l2', 'extended'],
    priority: 1,
    timeout: 1200,
  )
endif
