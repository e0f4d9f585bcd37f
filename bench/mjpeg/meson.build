mjpeg_bench = executable(
  'bench-mjpeg', 'main.cpp',
  dependencies: [
    framelane_dep,
    bench_harness_dep,
    convert_peers,
    cpp.find_library('opencv_imgcodecs'),
    dependency('libjpeg', include_type: 'system'),
    dependency('gstreamer-1.0', include_type: 'system'),
  ],
)
benchmark('mjpeg', mjpeg_bench, timeout: 900)
