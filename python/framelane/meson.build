# The package is also put together in the build folder, where PYTHONPATH=build/python finds it.
package_dir = python_dir / 'framelane'
python_package = [
  python.extension_module(
    '_native', binding_sources,
    dependencies: [framelane_dep, python_headers, pybind11, fmt, threads],
    # pip takes the file from the build folder, so Meson's install_rpath would not apply.
    link_args: wheel ? ['-Wl,-rpath,$ORIGIN'] : [],
    # Most of the time goes into pybind11's headers.
    override_options: ['unity=on', 'unity_size=100'],
    install: true,
    install_dir: package_dir,
  ),
]

package_files = [
  '__init__.py',
  '_arrays.py',
  '_background.py',
  '_errors.py',
  '_frame.py',
  '_listings.py',
  '_native.pyi',
  '_options.py',
  '_pipeline.py',
  '_processor.py',
  '_publisher.py',
  '_reading.py',
  'py.typed',
]
install_data(package_files, install_dir: package_dir)
foreach file : package_files
  python_package += import('fs').copyfile(file)
endforeach
