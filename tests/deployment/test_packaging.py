import os
import subprocess
import sys
import zipfile


def run(*command, **how):
    result = subprocess.run(command, capture_output=True, text=True, **how)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_the_wheel_holds_every_file_of_both_packages(project, wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == files_in(project / "gateway") | files_in(project / "plugins")
    assert "sensorgate/dashboard/static/index.html" in packed


def test_an_install_from_a_git_url_works_outside_the_checkout(project, tmp_path):
    """It borrows our dependencies; the installer's tests fetch their own."""
    repository = tmp_path / "sensorgate.git"
    target = tmp_path / "installed"
    identity = ["-c", "user.name=test", "-c", "user.email=test@test"]
    git = ["git", "--git-dir", repository, "--work-tree", project, *identity]
    run("git", "init", "--bare", repository)
    run(*git, "add", "--all")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "Everything")
    options = ["--no-deps", "--no-build-isolation", "--no-compile"]
    pip = [sys.executable, "-m", "pip", "install", *options]
    run(*pip, "--target", target, f"git+{repository.as_uri()}")
    assert files_in(target) >= files_in(project / "gateway") | files_in(project / "plugins")

    outside = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(target)}}
    where = run(
        sys.executable,
        "-c",
        "import sensorgate, sensorgate_plugins as p; print(sensorgate, p)",
        **outside,
    )
    assert where.count(str(target)) == 2
    rows = [
        f"2026-03-04T10:{minute:02}:00Z,shed,{20 + minute / 10}\n"
        for minute in range(20)
        if minute != 12
    ]
    (tmp_path / "in.csv").write_text("time,node,temperature\n" + "".join(rows))
    run(target / "bin/sensorgate", "clean", "in.csv", "-o", "out.csv", "--period", "1m", **outside)
    assert (tmp_path / "out.csv").read_text().count("imputed") == 1
    run(target / "bin/sensorgate", "plugins", "new", "mine", "--kind", "imputer", **outside)
    assert (tmp_path / "mine/pyproject.toml").exists()
