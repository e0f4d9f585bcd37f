card_model = executable(
  'framelane-card-model',
  files(
    'model/bus.cpp',
    'model/card.cpp',
    'model/clip.cpp',
    'model/commands.cpp',
    'model/contiguous_card.cpp',
    'model/input.cpp',
    'model/main.cpp',
    'model/system.cpp',
    'model/vfio_user.cpp',
    'model/xdma.cpp',
    'model/xdma_cards.cpp',
  ),
  dependencies: fmt,
)

# The bench compares whole frames on an emulated CPU, so it is optimised, unlike the tests.
card_gtest = dependency('gtest')
card_bench = static_library(
  'card-bench',
  files('guest/bench.cpp', 'guest/video.cpp', 'model/system.cpp'),
  dependencies: [fmt, card_gtest],
)
card_tests = executable(
  'driver-test',
  files('guest/capture_test.cpp', 'guest/fault_test.cpp', 'guest/main.cpp', 'guest/memory_test.cpp'),
  link_with: card_bench,
  dependencies: [fmt, card_gtest, threads],
  override_options: test_options,
)

foreach boot : ['iommu', 'no-iommu', 'narrow-mask', 'linux-6.1']
  test(
    'driver-' + boot,
    find_program('run-guest'),
    args: boot,
    env: {'FRAMELANE_BUILD': meson.project_build_root()},
    depends: [card_model, card_tests, framelane_cli],
    protocol: 'tap',
    suite: ['guest', 'driver'] + (boot == 'iommu' ? [] : ['extended']),
    priority: 3,
    timeout: 1800,
  )
endforeach

test(
  'card-vm',
  find_program('card-vm-test'),
  env: {'FRAMELANE_BUILD': meson.project_build_root()},
  depends: [card_model, framelane_cli],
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
