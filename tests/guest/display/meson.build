display_tests = executable(
  'display-tests', 'display_test.cpp', 'doctor_test.cpp',
  dependencies: [test_dep, json, libdrm],
  override_options: test_options,
)

# The doctor starts a process for each probe, which is slow on an emulated CPU.
foreach name, filter : {'display': '-Doctor.*', 'doctor-guest': 'Doctor.*'}
  test(
    name,
    find_program('run-guest'),
    args: [display_tests, '--gtest_filter=' + filter],
    depends: framelane_cli,
    protocol: 'gtest',
    suite: ['guest', 'display'] + (name == 'display' ? [] : ['extended']),
    priority: 1,
    timeout: 1200,
  )
endforeach
