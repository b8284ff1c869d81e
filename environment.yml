# conda env create -f environment.yml && conda activate fedlib
# Then: make test ENV="$CONDA_PREFIX", and likewise make book and make lab.
name: fedlib
channels: [conda-forge]
dependencies:
  - python=3.11
  - jinja2
  - matplotlib-base
  - networkx
  - numpy>=2
  - openpyxl
  - pandas>=3
  - pooch
  - pyarrow
  - rich
  - scikit-learn>=1.6
  - scipy
  - scs
  - sympy
  - mpmath<1.4  # as sympy asks on PyPI; 1.4 warns at every exact step
  - threadpoolctl
  - tqdm
  - pytorch-cpu
  - statsmodels
  - jupyter-book=1
  - jupyterlab
  - jupytext
  - ipykernel<7
  - ipywidgets
  - cvxpy
  - pytest
  - pytest-xdist
  - pip
  - pip:
      - --editable .[data,book,dev]
