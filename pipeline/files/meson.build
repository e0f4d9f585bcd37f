library_sources += files(
  '../../kernels/pattern.cpp',
  'demuxer.cpp',
  'direct.cpp',
  'frame_reader.cpp',
  'gap_filler.cpp',
  'index.cpp',
  'index_format.cpp',
  'index_writer.cpp',
  'input_file.cpp',
  'mapped_file.cpp',
  'muxer.cpp',
  'numbered_path.cpp',
  'output_file.cpp',
  'packing.cpp',
  'path_lock.cpp',
  'paths.cpp',
  'playback_timeline.cpp',
  'png_codec.cpp',
  'png_muxer.cpp',
  'raw_muxer.cpp',
  'recording.cpp',
  'runs.cpp',
  'syncer.cpp',
  'trial.cpp',
  'written_data.cpp',
  'y4m.cpp',
  'y4m_muxer.cpp',
)

libpng = dependency('libpng', required: get_option('png'), include_type: 'system')
config.set('FRAMELANE_HAVE_PNG', libpng.found())
library_deps += [libpng, dependency('zlib', include_type: 'system')]
