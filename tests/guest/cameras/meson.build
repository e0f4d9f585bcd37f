camera_tests = executable(
  'camera-tests',
  '../capture/rig.cpp',
  '../capture/tap.cpp',
  'drivers_test.cpp',
  'loopback_test.cpp',
  'uvc_camera.cpp',
  'usb_link.cpp',
  'webcam_test.cpp',
  dependencies: test_dep,
  override_options: test_options,
)

test(
  'cameras',
  find_program('run-guest'),
  args: camera_tests,
  depends: framelane_cli,
  protocol: 'gtest',
  suite: ['guest', 'v4l2'],
  priority: 2,
  timeout: 1200,
)
