if not have_fabric
  subdir_done()
endif

fabric_tests = executable(
  'fabric-tests', 'registry_test.cpp', 'security_test.cpp', 'stage_test.cpp',
  dependencies: test_dep,
  override_options: test_options,
)
test(
  'fabric',
  fabric_tests,
  args: '--gtest_filter=-*SoftRoce.*',
  depends: framelane_cli,
  protocol: 'gtest',
  suite: 'fabric',
  timeout: 1200,
)
test(
  'fabric-namespaces',
  find_program('namespaces'),
  env: {'FRAMELANE_BUILD': meson.project_build_root()},
  depends: framelane_cli,
  protocol: 'tap',
  suite: 'fabric',
  timeout: 1200,
)
test(
  'fabric-guest',
  find_program('soft-roce'),
  args: fabric_tests,
  env: {'FRAMELANE_BUILD': meson.project_build_root()},
  depends: [card_model, framelane_cli],
  protocol: 'tap',
  suite: ['guest', 'fabric'],
  priority: 1,
  timeout: 1800,
)
