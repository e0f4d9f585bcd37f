library_sources += files('converter.cpp', 'decoder.cpp', 'plan.cpp')
library_deps += dependency('libjpeg', version: '>= 2.0', include_type: 'system')
