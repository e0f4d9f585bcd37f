# The bench compares whole frames on an emulated CPU, so it is optimised, unlike the tests.
card_gtest = dependency('gtest')
card_alsa = dependency('alsa')
card_bench = static_library(
  'card-bench',
  files('guest/bench.cpp', 'guest/pcm.cpp', 'guest/video.cpp', 'model/system.cpp'),
  dependencies: [fmt, card_gtest, card_alsa],
)
card_tests = executable(
  'driver-test',
  files(
    'guest/audio_test.cpp',
    'guest/capture_test.cpp',
    'guest/fault_test.cpp',
    'guest/main.cpp',
    'guest/memory_test.cpp',
    'guest/playout_test.cpp',
    'guest/recovery_test.cpp',
    'guest/signal_test.cpp',
  ),
  link_with: card_bench,
  dependencies: [fmt, card_gtest, card_alsa, threads],
  override_options: test_options,
)

foreach boot : ['iommu', 'no-iommu', 'real-time', 'narrow-mask', 'linux-6.1']
  test(
    'driver-' + boot,
    find_program('run-guest'),
    args: boot,
    env: {'FRAMELANE_BUILD': meson.project_build_root()},
    depends: [card_model, card_tests, framelane_cli] + (boot in ['no-iommu', 'real-time'] ? linked_modules : []),
    protocol: 'tap',
    suite: ['guest', 'driver'] + (boot == 'iommu' ? [] : ['extended']),
    # An emulated CPU needs a whole core to keep up with live audio.
    is_parallel: boot != 'real-time',
    priority: boot == 'real-time' ? -1 : 3,
    timeout: 1800,
  )
endforeach

test(
  'card-vm',
  find_program('card-vm-test'),
  env: {'FRAMELANE_BUILD': meson.project_build_root()},
  depends: card_vm_targets,
  protocol: 'tap',
  suite: ['guest', 'driver', 'extended'],
  timeout: 900,
)

# .ci/run lints the driver on the guest's kernel. These are the other kernels, and DKMS.
test(
  'driver-builds',
  find_program('../../scripts/lint-driver'),
  args: ['6.1', 'newest', 'dkms'],
  suite: ['driver', 'extended'],
  timeout: 1800,
)
