if not is_variable('ffmpeg_module')
  subdir_done()
endif

benchmark(
  'record',
  find_program('record.py'),
  args: [framelane_cli, shared_module('x264-timer', 'x264_timer.cpp', dependencies: dependency('dl'))],
  env: bench_python_env,
  depends: ffmpeg_module,
  timeout: 900,
)
