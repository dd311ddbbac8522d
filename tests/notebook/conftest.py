import pytest


@pytest.fixture(scope="session")
def jupyter_folders(tmp_path_factory):
    """Environment variables that keep Jupyter away from the user's own settings and kernels."""
    names = "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"
    names += "JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"
    return {name: str(tmp_path_factory.mktemp(name)) for name in names}
