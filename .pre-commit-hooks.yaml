- id: graphtool-validate
  name: graphtool validate
  description: Check TensorFlow graph files and SavedModels, without TensorFlow.
  entry: graphtool validate
  language: python
  files: \.(pb|pbtxt|graphdef)$|\.ckpt[^/]*\.meta$
  # These have a graph's suffix and hold something else.
  exclude: (^|/)(fingerprint\.pb|keras_metadata\.pb|saved_model_debug_info\.pb|[^/]*(config|label_?map)[^/]*\.pbtxt)$
