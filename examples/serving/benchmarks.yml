# llama.cpp and vLLM bring their own benchmark programs. These entries read their JSON.
#
#   MODEL=model.gguf trainmark run examples/serving/benchmarks.yml --benchmark llama_cpp
#   MODEL=Qwen/Qwen3-8B trainmark run examples/serving/benchmarks.yml --benchmark vllm

llama_cpp:
  generated: true
  # llama-bench prints a list of two tests: reading the prompt, and then generating.
  cmd: >-
    sh -c 'exec "$@" > "$0"' {output_dir}/tests.json
    llama-bench --model $MODEL --n-prompt 512 --n-gen 128 --threads {threads} --output json
  parameters:
    threads: 1,2
  results_file: tests.json
  data:
    decode_tokens_per_second: {key: 1.avg_ts, unit: tokens/s, scope: global}
    prompt_tokens_per_second: {key: 0.avg_ts, unit: tokens/s, scope: global}

# This entry follows vLLM's source, and has not been run.
vllm:
  generated: true
  cmd: >-
    vllm bench throughput --model $MODEL --dataset-name random --input-len 512 --output-len 128
    --num-prompts 256 --max-num-seqs {sequences} --output-json {output_dir}/throughput.json
  parameters:
    sequences: 32,256
  results_file: throughput.json
  data:
    # The prompts' tokens count too.
    tokens_per_second: {key: tokens_per_second, unit: tokens/s, scope: global}
    requests_per_second: {key: requests_per_second, unit: requests/s, scope: global}
