extends: upper_body.yaml
configuration: test_stand
model_arguments: {configuration: test_stand}
floating: false
