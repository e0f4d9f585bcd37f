gpu_access_bench = executable(
  'bench-gpu-access', 'main.cpp',
  cpp_args: '-DFRAMELANE_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
  dependencies: [framelane_dep, bench_harness_dep],
)
benchmark('gpu-access', gpu_access_bench, timeout: 900)
