display_tests = executable(
  'display-tests', 'display_test.cpp', 'doctor_test.cpp',
  dependencies: [test_dep, json, libdrm],
  override_options: test_options,
)

# It starts a process for each kind of memory with each GPU driver, which is slow on an emulated CPU.
every_probe = 'Doctor.TellsWhatAliasesAndLeavesCamerasAsTheyWere'

foreach name, filter : {'display': '-' + every_probe, 'doctor-guest': every_probe}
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
