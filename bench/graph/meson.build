graph_bench = executable('bench-graph', 'main.cpp', dependencies: [bench_harness_dep, framelane_dep])
benchmark('graph', graph_bench, args: framelane_cli, timeout: 600)
