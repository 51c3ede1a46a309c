"""Builds the extension. pyproject.toml has the rest."""

from glob import glob

from setuptools import Extension, setup

setup(ext_modules=[Extension("stackwell._native", sorted(glob("native/*.c")), depends=["native/native.h"],
                             libraries=["m"], extra_compile_args=["-std=c11", "-O2", "-fvisibility=hidden"])])
