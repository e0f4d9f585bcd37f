# The timing method that the benchmarks share: #include "harness.h".
bench_harness_dep = declare_dependency(
  link_with: static_library('bench-harness', 'harness.cpp', dependencies: fmt),
  include_directories: include_directories('.'),
  dependencies: fmt,
)

subdir('convert')
subdir('mjpeg')
subdir('deinterlace')
subdir('compute')
subdir('gpu-convert')
subdir('gpu-access')
subdir('slab')
subdir('disk')
subdir('share')
subdir('fabric')
subdir('gst')
subdir('graph')
if have_python
  subdir('python')
endif
subdir('overlay')
subdir('view')
subdir('record')
subdir('png')
