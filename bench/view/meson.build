if is_variable('view_module')
  view_bench = executable('bench-view', 'main.cpp', dependencies: [bench_harness_dep, framelane_dep])
  benchmark('view', view_bench, args: framelane_cli, depends: view_module, timeout: 600)
endif
