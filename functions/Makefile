# `sam build` runs this in a copy of one function's folder. It only copies the files, because all
# dependencies are in the layer.
build-%:
	cp -R . "$(ARTIFACTS_DIR)"
	find "$(ARTIFACTS_DIR)" -name __pycache__ -prune -exec rm -r {} +
