# The timing method that the benchmarks share: #include "harness.h".
bench_harness_dep = declare_dependency(
  link_with: static_library('bench-harness', 'harness.cpp', dependencies: fmt),
  include_directories: include_directories('.'),
  dependencies: fmt,
)

# For the benchmarks in Python: harness.py, and the package.
bench_python_env = {
  'PYTHONPATH': meson.current_source_dir() + ':' + meson.project_build_root() / 'python',
  'PYTHONDONTWRITEBYTECODE': '1',
}

# The benchmarks that take this race the FFmpeg in `bench_ffmpeg`, or else the system's.
ffmpeg_prefix = get_option('bench_ffmpeg')
newest_ffmpeg = []
foreach name : ['avcodec', 'avfilter', 'avutil', 'swscale']
  if ffmpeg_prefix == ''
    newest_ffmpeg += dependency('lib' + name, include_type: 'system')
  else
    newest_ffmpeg += declare_dependency(
      compile_args: ['-isystem', ffmpeg_prefix / 'include'],
      link_args: [ffmpeg_prefix / 'lib/lib' + name + '.so', '-Wl,-rpath,' + ffmpeg_prefix / 'lib'],
    )
  endif
endforeach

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
subdir('interfaces')
