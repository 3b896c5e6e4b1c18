- id: graphtool-validate
  name: graphtool validate
  description: Check TensorFlow graph files and SavedModels, without TensorFlow.
  entry: graphtool validate --only-models
  language: python
  # Every file that may be a model, or a part of one. --only-models passes over those that are not.
  files: (?i)\.(pb|pbtxt|graphdef|meta|json|bytes)$|(^|/)(variables|assets)/
  require_serial: true
