test(
  'slab',
  executable('slab-test', 'slab_test.cpp', dependencies: test_dep, override_options: test_options),
  protocol: 'gtest',
  suite: 'slab',
  timeout: 300,
)

test(
  'hugepages',
  find_program(meson.project_source_root() / 'scripts/guest'),
  args: [
    '--memory', '4G',  # With less, no aligned gigabyte is free at boot.
    '--append', 'hugepagesz=1G hugepages=1 hugepagesz=2M hugepages=16',
    executable('hugepages-test', 'hugepages_test.cpp', dependencies: test_dep, override_options: test_options),
  ],
  protocol: 'gtest',
  suite: ['guest', 'slab'],
  priority: 1,
  timeout: 600,
)
