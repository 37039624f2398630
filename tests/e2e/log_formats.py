"""Logs in the line formats of programs that have no preset.

The shapes follow what those programs print, as public repositories show it. The figures are made
up from one run, so the right answers are known by construction; they are model-labelled.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

PACE = 0.4  # Seconds of a steady step.
SAMPLES = 64  # In a step, over all devices.
TOKENS = 32768
DEVICES = 8
LINES = 14
LAST_LOSS = 2.25

# A value, its unit and its true scope.
Speed = tuple[float, str, str]
STEP: Speed = (PACE, "s", "global")
STEPS: Speed = (1 / PACE, "it/s", "global")
SAMPLE_RATE: Speed = (SAMPLES / PACE, "samples/s", "global")
TOKEN_RATE: Speed = (TOKENS / PACE, "tokens/s", "global")
DEVICE_SAMPLES: Speed = (SAMPLES / PACE / DEVICES, "samples/s", "per-device")
DEVICE_TOKENS: Speed = (TOKENS / PACE / DEVICES, "tokens/s", "per-device")


@dataclass(frozen=True)
class Format:
    program: str
    line: str  # A template over the names of `figures`.
    every: int  # Steps from one line to the next.
    speeds: tuple[Speed, ...]  # Any of them is right.
    loss: float | None = LAST_LOSS  # None where the line has no whole loss.
    may_be_refused: bool = False
    evaluation: str = ""  # Printed once in the run and once after it.

    def log(self) -> str:
        lines = []
        seconds = 0.0
        for number in range(1, LINES + 1):
            pace = PACE * (3 if number == 1 else 1 + 0.004 * (number * 7 % 5 - 2))
            seconds += pace * self.every
            values = figures(number * self.every, self.every, pace, seconds)
            values["loss"] = LAST_LOSS + 0.25 * (LINES - number)
            lines.append(self.line.format(**values))
            if self.evaluation and number % (LINES // 2) == 0:
                lines.append(self.evaluation.format(**values))
        return "\n".join(lines) + "\n"


def figures(step: int, every: int, pace: float, seconds: float) -> dict[str, object]:
    now = datetime(2026, 3, 4, 23, 58) + timedelta(seconds=seconds)
    return {
        "n": step,
        "first": step - every + 1,
        "s": pace,
        "ms": 1000 * pace,
        "mean": seconds / step,
        "span": pace * every,
        "t": seconds,
        "minutes": seconds / 60,
        "bar_clock": f"{int(seconds) // 60:02}:{int(seconds) % 60:02}",
        "eta": timedelta(seconds=round((5000 - step) * PACE)),
        "now": now,
        "day": f"{now:%Y-%m-%d %H:%M:%S}",
        "stamp": f"{now:%Y-%m-%d %H:%M:%S},{now.microsecond // 1000:03}",
        "its": 1 / pace,
        "mean_its": step / seconds,
        "sps": SAMPLES / pace,
        "mean_sps": SAMPLES * step / seconds,
        "gpu_sps": SAMPLES / pace / DEVICES,
        "per_image": pace / SAMPLES,
        "tps": TOKENS / pace,
        "gpu_tps": TOKENS / pace / DEVICES,
        "mean_gpu_tps": TOKENS * step / seconds / DEVICES,
        "samples": SAMPLES * step,
        "tokens": TOKENS * step,
    }


FORMATS = [
    Format(
        "pytorch-word-language-model",
        "| epoch   1 | {n:5}/ 5000 batches | lr 20.00 | ms/batch {ms:5.2f} | loss {loss:5.2f} | "
        "ppl   310.20",
        200,
        (STEP,),
        evaluation="| end of epoch   1 | time: 91.20s | valid loss  7.10 | valid ppl   280.11",
    ),
    Format(
        "llm.c",
        "step {n:4}/5000 | loss {loss:.6f} (+nanz)| norm 1.2000 (-0.31z)| lr 6.00e-04 | "
        "{ms:.2f} ms | 41.0% bf16 MFU | {tps:.0f} tok/s",
        1,
        (TOKEN_RATE, STEP),
        evaluation="val loss 7.100000",
    ),
    Format(
        "mlx-lm",
        "Iter {n}: Train loss {loss:.3f}, Learning Rate 1.000e-05, It/sec {its:.3f}, "
        "Tokens/sec {tps:.3f}, Trained Tokens {tokens}, Peak mem 9.100 GB",
        10,
        (TOKEN_RATE, STEPS),
        evaluation="Iter {n}: Val loss 7.100, Val took 3.300s",
    ),
    Format(
        "marian",
        "[{day}] Ep. 1 : Up. {n} : Sen. {samples:,} : Cost {loss:.8f} * 900,100 @ 2,100 after "
        "{tokens:,} : Time {span:.2f}s : {tps:.2f} words/s : gNorm 0.7000 : L.r. 3.0000e-04",
        100,
        (TOKEN_RATE, STEP),
        evaluation="[{day}] [valid] Ep. 1 : Up. {n} : ce-mean-words : 7.1 : new best",
    ),
    Format(
        "espnet",
        "[node3] {stamp} (trainer:700) INFO: 1epoch:train:{first}-{n}batch: iter_time=2.100e-04, "
        "forward_time=0.120, loss_ctc=9.100, loss_att=6.200, acc=0.400, loss={loss:.3f}, "
        "backward_time=0.200, optim_step_time=0.020, optim0_lr0=1.000e-04, train_time={s:.3f}",
        50,
        (STEP,),
    ),
    Format(
        "icefall",
        "{stamp} INFO [train.py:800] Epoch 1, batch {n}, loss[loss={loss}, over 3100.00 frames. ], "
        "tot_loss[loss=6.5, over 91000.00 frames. ], batch size: 12",
        50,
        (STEP,),
        evaluation="{stamp} INFO [train.py:830] Epoch 1, validation loss=7.1, "
        "over 9000.00 frames. ",
    ),
    Format(
        "open_clip",
        "{now:%Y-%m-%d,%H:%M:%S} | INFO | Train Epoch: 0 [{samples:7}/3200000 (1%)] "
        "Data (t): 0.020 Batch (t): {s:.3f}, {sps:#g}/s, {gpu_sps:#g}/s/gpu LR: 0.000100 "
        "Logit Scale: 14.300 Contrastive_loss: {loss} (6.5) Loss: {loss} (6.5)",
        100,
        (STEP, SAMPLE_RATE, DEVICE_SAMPLES),
    ),
    Format(
        "basicsr",
        "{stamp} INFO: [edsr_..][epoch:  0, iter:{n:8,}, lr:(1.000e-04,)] "
        "[eta: {eta}, time (data): {s:.3f} (0.004)] l_pix: {loss:.4e} ",
        100,
        (STEP,),
        loss=None,
    ),
    Format(
        "paddleocr",
        "[{now:%Y/%m/%d %H:%M:%S}] ppocr INFO: epoch: [1/20], global_step: {n}, lr: 0.000100, "
        "loss: {loss:.6f}, avg_reader_cost: 0.00100 s, avg_batch_cost: {s:.5f} s, "
        "avg_samples: 8.0, ips: {gpu_sps:.5f} samples/s, eta: {eta}",
        10,
        (DEVICE_SAMPLES, STEP),
        evaluation="eval model:: 100%|██████████| 900/900 [01:30<00:00, 10.00it/s]",
    ),
    Format(
        "yolox",
        "{day} | INFO     | yolox.core.trainer:250 - epoch: 1/80, iter: {n}/5000, mem: 7000Mb, "
        "iter_time: {s:.3f}s, data_time: 0.003s, total_loss: {loss}, iou_loss: 1.1, l1_loss: 0.0, "
        "conf_loss: 0.7, cls_loss: 0.4, lr: 1.000e-03, size: 640, ETA: 1 day, 20:10:00",
        10,
        (STEP,),
    ),
    Format(
        "tf-estimator",
        "INFO:tensorflow:global_step/sec: {its:g}\n"
        "INFO:tensorflow:loss = {loss}, step = {n} ({span:.3f} sec)",
        100,
        (STEPS, STEP),
    ),
    Format(
        "caffe",
        "I{now:%m%d %H:%M:%S.%f}  812 solver.cpp:239] Iteration {n} ({its:g} iter/s, "
        "{span:g}s/100 iters), loss = {loss}\n"
        "I{now:%m%d %H:%M:%S.%f}  812 solver.cpp:258]     Train net output #0: loss = {loss} "
        "(* 1 = {loss} loss)",
        100,
        (STEPS, STEP),
        evaluation="I{now:%m%d %H:%M:%S.%f}  812 solver.cpp:414]     Test net output #1: "
        "loss = 7.1 (* 1 = 7.1 loss)",
    ),
    Format(
        "dit",
        "[{day}] (step={n:07}) Train Loss: {loss:.4f}, Train Steps/Sec: {its:.2f}",
        100,
        (STEPS, STEP),
    ),
    Format(
        "joeynmt",
        "{stamp} - INFO - joeynmt.training - Epoch   1, Step: {n:8}, Batch Loss: {loss:12.6f}, "
        "Batch Acc: 0.400000, Tokens per Sec: {tps:8.0f}, Lr: 0.000300",
        100,
        (TOKEN_RATE, STEP),
    ),
    Format(
        "flair",
        "{stamp} epoch 1 - iter {n}/5000 - loss {loss:.8f} - time (sec): {t:.2f} - "
        "samples/sec: {mean_sps:.2f} - lr: 0.100000 - momentum: 0.000000",
        30,
        (SAMPLE_RATE, STEP),
        evaluation="{stamp} DEV : loss 7.1 - f1-score (micro avg)  0.81",
    ),
    Format(
        "dlrm",
        "Finished training it {n}/5000 of epoch 0, {ms:.2f} ms/it, loss {loss:.6f}",
        128,
        (STEP,),
    ),
    Format(
        "fms-fsdp",
        "step: {n}\nloss: {loss}\nLR: 0.0003\ntokens seen: {tokens}\ngradient norm: 0.8\n"
        "current step time: {s}\noverall step time: {mean}\n"
        "current token per gpu per sec: {gpu_tps:.0f}\n"
        "overall token per gpu per sec: {mean_gpu_tps:.0f}\noverall token per day: 7000000000",
        100,
        (DEVICE_TOKENS, STEP),
    ),
    Format(
        "opennmt-py",
        "[{stamp} INFO] Step {n}/ 5000; acc:  30.10; ppl: 90.00; xent: {loss:.2f}; lr: 0.00050; "
        "70100/{tps:.0f} tok/s; {t:6.0f} sec",
        50,
        (TOKEN_RATE, STEP),
        evaluation="[{stamp} INFO] Validation perplexity: 80.1",
    ),
    Format(
        "torchvision",
        "Epoch: [0]  [{n:4}/5000]  eta: {eta}  lr: 0.1  img/s: {gpu_sps}  loss: {loss:.4f} (6.5000)"
        "  acc1: 10.0000 (8.0000)  time: {s:.4f}  data: 0.0003  max mem: 9000",
        10,
        (DEVICE_SAMPLES, STEP),
        evaluation="Test:   [  0/196]  eta: 0:00:20  loss: 7.1000 (7.1000)  time: 0.1000  "
        "data: 0.0500  max mem: 9000",
    ),
    Format(
        "pytorch-imagenet",
        "Epoch: [0][{n:4}/5000]\tTime {s:6.3f} ({mean:6.3f})\tData  0.001 ( 0.020)\t"
        "Loss {loss:.4e} (6.5000e+00)\tAcc@1  10.00 (  8.00)\tAcc@5  30.00 ( 25.00)",
        10,
        (STEP,),
        evaluation="Test: [  1/196]\tTime  0.100 ( 0.100)\tLoss 7.1000e+00 (7.1000e+00)",
    ),
    Format(
        "olmo",
        "[{day}] INFO     [olmo.train:900, rank=0] [step={n}/5000]\n"
        "    train/CrossEntropyLoss={loss}\n    train/Perplexity=1,200\n"
        "    throughput/total_tokens={tokens:,}\n"
        "    throughput/device/tokens_per_second={gpu_tps:,.0f}\n"
        "    throughput/device/batches_per_second={its:.4f}\n"
        "    System/Peak GPU Memory (MB)=40,100",
        10,
        (DEVICE_TOKENS, STEPS),
    ),
    Format(
        "nanochat",
        "Step {n:05}/05000 (  1.0%) | loss: {loss:.6f} | grad_norm: 0.3000 | lrm: 1.00 | "
        "dt: {ms:.0f}ms | tok/s: {tps:,.0f} | mfu: 40.00% | total time: {minutes:.2f}m",
        5,
        (TOKEN_RATE, STEP),
        evaluation="Step {n:05} | Validation bpb: 1.1000",
    ),
    Format(
        "paddlenlp",
        "[{stamp}] [    INFO] - loss: {loss}, learning_rate: 3e-05, global_step: {n}, "
        "interval_runtime: {span:.4f}, interval_samples_per_second: {sps:.3f}, "
        "interval_steps_per_second: {its:.3f}, epoch: 0.01",
        10,
        (SAMPLE_RATE, STEPS, STEP),
    ),
    Format(
        "tf-cifar10",
        "{now}: step {n}, loss = {loss:.2f} ({sps:.1f} examples/sec; {s:.3f} sec/batch)",
        10,
        (SAMPLE_RATE, STEP),
    ),
    Format(
        "pix2pix",  # It counts images, and its time is that of one image.
        "(epoch: 1, iters: {samples}, time: {per_image:.3f}, data: 0.002) G_GAN: 1.100 "
        "G_L1: {loss:.3f} D_real: 0.400 D_fake: 0.500 ",
        25,
        (SAMPLE_RATE, (0.006, "s", "global")),
        loss=None,
    ),
    Format(
        "darknet",  # Its counter looks like the rank that srun puts before a line.
        "Loaded: 0.000040 seconds\n"
        " {n}: {loss:.6f}, {loss:.6f} avg loss, 0.001000 rate, {s:.6f} seconds, {samples} images",
        1,
        (STEP, SAMPLE_RATE),
        may_be_refused=True,
    ),
    Format(
        "mxnet",
        "INFO:root:Epoch[0] Batch [{first}-{n}]\tSpeed: {sps:.2f} samples/sec\taccuracy=0.500000",
        20,
        (SAMPLE_RATE,),
        loss=None,
    ),
    Format(
        "coqui-tts",
        "\n   --> TIME: {day} -- STEP: {n}/5000 -- GLOBAL_STEP: {n}\n"
        "     | > loss_mel_ce: 1.9  (2.0)\n     | > loss: {loss}  (6.5)\n"
        "     | > current_lr: 5e-06 \n     | > step_time: {s:.4f}  ({mean})\n"
        "     | > loader_time: 0.002  (0.003)",
        50,
        (STEP,),
        evaluation="  --> EVAL PERFORMANCE\n     | > avg_loader_time: 0.03 (+0.0)\n"
        "     | > avg_loss: 7.1 (+0.0)",
    ),
    Format(
        "kohya",  # Its bar shows the mean since the start.
        "steps:   2%|▏         | {n}/5000 [{bar_clock}<30:00,  {mean_its:.2f}it/s, "
        "avr_loss={loss}]",
        20,
        (STEPS,),
    ),
    Format(
        "torchtune-file",
        "Step {n} | loss:{loss} lr:2e-05 tokens_per_second_per_gpu:{gpu_tps} ",
        1,
        (DEVICE_TOKENS,),
    ),
    Format(
        "nvidia-dllogger",
        "DLL {now} - Epoch: 0 Iteration: {n}  train.loss : {loss:.5f}  "
        "train.total_ips : {sps:.2f} img/s",
        1,
        (SAMPLE_RATE, STEP),
    ),
    Format(
        "tf-object-detection",
        "INFO:tensorflow:Step {n} per-step time {s:.3f}s\n"
        "I{now:%m%d %H:%M:%S.%f} 1400 model_lib_v2.py:705] Step {n} per-step time {s:.3f}s\n"
        "INFO:tensorflow:{{'Loss/classification_loss': 0.9,\n 'Loss/localization_loss': 0.4,\n"
        " 'Loss/total_loss': {loss},\n 'learning_rate': 0.04}}",
        100,
        (STEP,),
    ),
    Format(
        "internlm",
        "{stamp}\tINFO train.py:300 in record_current_batch_training_metrics -- tflops=150.2,"
        "step={n},loss={loss},tgs (tokens/gpu/second)={gpu_tps:.2f},lr=4e-05,loss_scale=65536.0,"
        "grad_norm=1.2,micro_num=4,num_consumed_tokens={tokens},inf_nan_skip_batches=0",
        1,
        (DEVICE_TOKENS, TOKEN_RATE, STEP),
    ),
    Format(
        "rsl_rl",  # Its steps/s are those of the simulation, and not of the optimizer.
        "                       Learning iteration {n}/5000\n\n"
        "                       Computation: {tps:.0f} steps/s "
        "(collection: 0.300s, learning 0.100s)\n"
        "               Value function loss: 0.0200\n                    Surrogate loss: -0.0040\n"
        "                       Mean reward: 3.10\n                   Total timesteps: {tokens}\n"
        "                    Iteration time: {s:.2f}s\n"
        "                        Total time: {t:.2f}s",
        1,
        (STEP,),
        loss=None,
    ),
]
