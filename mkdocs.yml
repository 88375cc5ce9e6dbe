site_name: gna
site_dir: build/site
theme: readthedocs
use_directory_urls: false
hooks: [docs/tools/hooks.py]
exclude_docs: tools/
validation: {anchors: warn, omitted_files: warn, unrecognized_links: warn, absolute_links: warn}

nav:
  - Home: index.md
  - Start: [install.md, tutorial.md, concepts.md, commands.md, from-iminuit.md, from-gna.md]
  - Models:
      [toolbox.md, loops.md, neutrinos.md, propagation.md, globes.md, parameters.md, files.md,
       seeing.md, tables.md, signals.md, extending.md, applications.md]
  - Inference:
      [statistics.md, unbinned.md, histfactory.md, fits.md, results.md, inference.md, toys.md,
       feldman-cousins.md, sampling.md, cluster.md]
  - Applications:
      [global.md, dayabay.md, juno.md, experiments.md, straws.md,
       straw-finder.md, tpc.md, tpc-tracking.md, radar.md]
  - Reference:
      - reference/python.md
      - reference/applications.md
      - reference/commands.md
      - reference/transformations.md
      - formats.md
      - limits.md
  - The engine: [architecture.md, engine-kernels.md, engine-plans.md, engine-minimiser.md]
  - About: [benchmarks.md, credits.md]
