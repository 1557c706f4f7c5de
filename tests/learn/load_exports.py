"""Run with the extra: TRL's own trainers take a step on each export, with a tiny untrained model."""

import math
import sys

import datasets
import transformers
import trl

tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(tokenizer), **shape)).save_pretrained(
    "tiny"
)
shared = {
    "max_steps": 1,
    "use_cpu": True,
    "bf16": False,
    "per_device_train_batch_size": 2,
    "report_to": "none",
}
shared |= {"output_dir": "trained", "save_strategy": "no"}


def by_parent(parent, **columns):
    return [float(number) for number in parent]


for name, trainer, settings, more in [
    ("sft", trl.SFTTrainer, trl.SFTConfig(**shared), {}),
    ("target", trl.SFTTrainer, trl.SFTConfig(**shared), {}),
    ("dpo", trl.DPOTrainer, trl.DPOConfig(**shared), {}),
    (
        "grpo",
        trl.GRPOTrainer,
        trl.GRPOConfig(num_generations=2, max_completion_length=4, **shared),
        {"reward_funcs": by_parent},
    ),
]:
    rows = datasets.load_dataset("json", data_files=f"{name}.jsonl", split="train", cache_dir="cache")
    done = trainer("tiny", args=settings, train_dataset=rows, processing_class=tokenizer, **more).train()
    assert math.isfinite(done.training_loss)
    print("Trained on", name)
