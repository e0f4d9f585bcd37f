if is_variable('overlay_module')
  overlay_bench = executable('bench-overlay', 'main.cpp', dependencies: [bench_harness_dep, framelane_dep])
  benchmark('overlay', overlay_bench, depends: overlay_module, timeout: 900)
endif
