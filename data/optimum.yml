# What trainmark knows of optimum-benchmark's configs. optimum_job.cpp says which keys it
# honours. Any other key must be harmless or have the value given here, or its trial is unsupported.

# The built-in schemas that a `defaults` list names, with their default values.
schemas:
  benchmark:
    name: null
    print_report: false
    log_report: true
  experiment:  # The root of the 0.0.1 layout, with the keys that only it has.
    experiment_name: null
    model: null
    task: null
    device: null
    hub_kwargs: {revision: main, cache_dir: null, force_download: false, local_files_only: false}
    backend: {peft_strategy: null, amp_autocast: false, amp_dtype: null, use_ddp: false}

  backend/openvino:
    <<: &backend
      version: null
      model: null
      processor: null
      task: null
      library: transformers
      model_type: null
      device: null
      device_ids: null
      seed: 42
      inter_op_num_threads: null
      intra_op_num_threads: null
      model_kwargs: {}
      processor_kwargs: {}
      no_weights: false
    _target_: optimum_benchmark.backends.openvino.backend.OVBackend
    export: null
    use_cache: null
    use_merged: null
    load_in_8bit: null
    load_in_4bit: null
    ov_config: {}
    half: false
    compile: false
    reshape: false
    reshape_kwargs: {}

  backend/onnxruntime:
    <<: *backend
    _target_: optimum_benchmark.backends.onnxruntime.backend.ORTBackend
    export: null
    provider: null
    use_cache: null
    use_merged: null
    torch_dtype: null
    use_io_binding: null
    session_options: {}
    provider_options: {}
    auto_optimization: null
    auto_optimization_config: {}
    auto_quantization: null
    auto_quantization_config: {}
    auto_calibration: null
    auto_calibration_config: {}
    optimization: false
    optimization_config: {}
    quantization: false
    quantization_config: {}
    calibration: false
    calibration_config: {}

  backend/pytorch:
    <<: *backend
    _target_: optimum_benchmark.backends.pytorch.backend.PyTorchBackend
    tp_plan: null
    device_map: null
    torch_dtype: null
    eval_mode: true
    to_bettertransformer: false
    low_cpu_mem_usage: null
    attn_implementation: null
    cache_implementation: null
    allow_tf32: false
    autocast_enabled: false
    autocast_dtype: null
    torch_compile: false
    torch_compile_target: forward
    torch_compile_config: {}
    quantization_scheme: null
    quantization_config: {}
    deepspeed_inference: false
    deepspeed_inference_config: {}
    peft_type: null
    peft_config: {}

  launcher/inline: &launcher
    _target_: optimum_benchmark.launchers.inline.launcher.InlineLauncher
    device_isolation: false
    device_isolation_action: null
    numactl: false
    numactl_kwargs: {}
  launcher/process:
    <<: *launcher
    _target_: optimum_benchmark.launchers.process.launcher.ProcessLauncher
    start_method: spawn
  launcher/torchrun:
    <<: *launcher
    _target_: optimum_benchmark.launchers.torchrun.launcher.TorchrunLauncher
    min_nodes: 1
    max_nodes: 1
    nproc_per_node: 2
    role: benchmarker
    monitor_interval: 30
    rdzv_id: null
    rdzv_backend: c10d
    rdzv_endpoint: localhost:0
    rdzv_configs: {}
    rdzv_timeout: -1
    max_restarts: 0
    start_method: spawn
    local_addr: null
    socket_ifname: null

  scenario/training: &training
    _target_: optimum_benchmark.scenarios.training.scenario.TrainingScenario
    max_steps: 140
    warmup_steps: 40
    dataset_shapes: {dataset_size: 500, sequence_length: 16, num_choices: 1}
    training_arguments:
      per_device_train_batch_size: 2
      gradient_accumulation_steps: 1
      max_steps: -1
      do_train: true
      do_eval: false
      do_predict: false
      eval_strategy: "no"
      save_strategy: "no"
      use_cpu: false
      skip_memory_metrics: true
      ddp_find_unused_parameters: false
    latency: true
    memory: false
    energy: false
  scenario/inference: &inference
    _target_: optimum_benchmark.scenarios.inference.scenario.InferenceScenario
    iterations: 10
    duration: 10
    warmup_runs: 10
    input_shapes: {batch_size: 2, sequence_length: 16, num_choices: 1}
    new_tokens: null
    latency: true
    memory: false
    energy: false
    forward_kwargs: {}
    generate_kwargs: {}
    call_kwargs: {}
  scenario/energy_star: {}
  benchmark/training: *training
  benchmark/inference: *inference

# Backends that exist there, and whose trials are unsupported here.
other_backends: [ipex, torch-ort, neural-compressor, tensorrt-llm, vllm, py-txi, llama_cpp,
                 text-generation-inference]

# Values that ask for what trainmark does anyway. The 0.0.1 layout's `benchmark` reads as `scenario`.
as_we_do:
  backend.disable_grad: true
  backend.export: true
  backend.use_cache: true
  backend.provider: CPUExecutionProvider
  backend.load_in_8bit: false
  backend.load_in_4bit: false
  backend.ov_config.PERFORMANCE_HINT: LATENCY
  backend.ov_config.INFERENCE_PRECISION_HINT: f32
  backend.ov_config.NUM_STREAMS: 1
  backend.model_kwargs.revision: main
  backend.peft_config.bias: none
  backend.peft_config.lora_dropout: 0
  backend.peft_config.use_dora: false
  backend.peft_config.inference_mode: false
  backend.quantization_config.load_in_8bit: false
  backend.quantization_config.group_size: 128
  backend.quantization_config.disable_exllama: true
  backend.quantization_config.use_exllama: false
  backend.quantization_config.bnb_4bit_quant_type: nf4
  backend.quantization_config.bnb_4bit_use_double_quant: true
  scenario.generate_kwargs.do_sample: false
  scenario.generate_kwargs.num_beams: 1
  scenario.generate_kwargs.num_return_sequences: 1
  scenario.generate_kwargs.use_cache: true
  scenario.training_arguments.evaluation_strategy: "no"
  scenario.training_arguments.weight_decay: 0
  scenario.training_arguments.label_smoothing_factor: 0
  scenario.training_arguments.gradient_checkpointing_kwargs.use_reentrant: false

# Keys, with all below them, that do not change what a step costs.
harmless:
  - hydra
  - environment
  - print_report
  - log_report
  - hub_kwargs.cache_dir
  - hub_kwargs.force_download
  - hub_kwargs.local_files_only
  - backend._target_
  - backend.version
  - backend.seed
  - backend.use_merged
  - backend.use_io_binding
  - backend.compile
  - backend.reshape
  - backend.reshape_kwargs
  - backend.ov_config.CACHE_DIR
  - backend.processor
  - backend.processor_kwargs
  - backend.model_type
  - backend.low_cpu_mem_usage
  - backend.continuous_isolation
  - backend.isolation_check_interval
  - backend.initial_isolation_check
  - backend.delete_cache
  - backend.model_kwargs.cache_dir
  - backend.model_kwargs.force_download
  - backend.model_kwargs.local_files_only
  - backend.peft_config.task_type
  - backend.peft_config.lora_alpha
  - backend.quantization_config.llm_int8_threshold
  - launcher._target_
  - launcher.start_method
  - launcher.role
  - launcher.monitor_interval
  - launcher.max_restarts
  - launcher.local_addr
  - launcher.socket_ifname
  - launcher.rdzv_id
  - launcher.rdzv_backend
  - launcher.rdzv_endpoint
  - launcher.rdzv_configs
  - launcher.rdzv_timeout
  - scenario._target_
  - scenario.latency
  - scenario.memory
  - scenario.energy
  - scenario.dataset_shapes.dataset_size
  - scenario.training_arguments.output_dir
  - scenario.training_arguments.overwrite_output_dir
  - scenario.training_arguments.run_name
  - scenario.training_arguments.report_to
  - scenario.training_arguments.seed
  - scenario.training_arguments.learning_rate
  - scenario.training_arguments.lr_scheduler_type
  - scenario.training_arguments.warmup_steps
  - scenario.training_arguments.warmup_ratio
  - scenario.training_arguments.num_train_epochs
  - scenario.training_arguments.logging_steps
  - scenario.training_arguments.logging_strategy
  - scenario.training_arguments.log_level
  - scenario.training_arguments.disable_tqdm
  - scenario.training_arguments.remove_unused_columns
  - scenario.training_arguments.per_device_eval_batch_size
  - scenario.training_arguments.deepspeed.steps_per_print
