executable(
  'bench-gpu-access', 'main.cpp',
  cpp_args: '-DFRAMELANE_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
  dependencies: [framelane_dep, bench_harness_dep],
)
