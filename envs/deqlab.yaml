# For `snakemake --sdm conda`. Snakemake copies this file elsewhere before it builds the environment,
# so it cannot refer to requirements.txt. A test keeps the two lists equal.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - filelock==4.7.0
      - h5py==3.16.0
      - ipykernel==7.4.0
      - ipython==9.19.1
      - jinja2==3.1.6
      - jupytext==1.19.8
      - llvmlite==0.50.0
      - matplotlib==3.11.2
      - mlxtend==0.25.0
      - nbformat==5.11.1
      - numba==0.68.1
      - numpy==2.4.6
      - pandas==3.1.2
      - papermill==2.7.0
      - pillow==13.0.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - requests==2.34.2
      - ruamel.yaml==0.19.1
      - safetensors==0.8.0
      - scipy==1.17.1
      - seaborn==0.13.2
      - snakemake==9.27.2
      - snakemake-executor-plugin-slurm==2.8.0
      - snakemake-interface-common==1.23.0
      - snakemake-interface-executor-plugins==9.4.0
      - snakemake-interface-logger-plugins==2.1.0
      - torch==2.14.1
      - torchvision==0.29.1
      - tqdm==4.70.2
