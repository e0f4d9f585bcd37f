convert_peers = [
  dependency('libavcodec', include_type: 'system'),
  dependency('libavfilter', include_type: 'system'),
  dependency('libavutil', include_type: 'system'),
  dependency('libswscale', include_type: 'system'),
  dependency('zimg', include_type: 'system'),
  cpp.find_library('yuv', has_headers: 'libyuv.h'),
  # Debian ships OpenCV's pkg-config file only with all of its modules.
  cpp.find_library('opencv_core'),
  cpp.find_library('opencv_imgproc'),
  declare_dependency(compile_args: ['-isystem', '/usr/include/opencv4']),
]

# The floor gets whatever this processor can give it.
memory_floor = static_library(
  'memory-floor', 'floor.cpp',
  cpp_args: cpp.get_supported_arguments('-march=native'),
  override_options: ['optimization=3'],
)

bench_frames = static_library(
  'bench-frames', 'frames.cpp',
  link_with: memory_floor,
  dependencies: [framelane_dep, bench_harness_dep],
)

convert_bench = executable(
  'bench-convert', 'bayer_peers.cpp', 'chart.cpp', 'colour_peers.cpp', 'main.cpp', 'peers.cpp', 'workloads.cpp',
  link_with: bench_frames,
  dependencies: [framelane_dep, bench_harness_dep, threads, convert_peers],
)
benchmark('convert', convert_bench, timeout: 900)

swscale_bench = executable(
  'bench-swscale', 'swscale.cpp',
  link_with: bench_frames,
  dependencies: [framelane_dep, bench_harness_dep, newest_ffmpeg],
)
benchmark('swscale', swscale_bench, timeout: 900)
