# How each family of open models marks its turns. `user: [A, B]` fills {{user}} and {{/user}}.
# `result` opens a tool's result and `leave` ends one. `call` is how the family writes a tool call.
# An agent on a closed model often honours these too.

# For a model of unknown family: it finds its own token among these, and reads the rest as noise.
# Some heed the plain label more than their own token, so that comes too. Only a user's or a
# system's turn has tokens, since a model copies the marks of an assistant's. It fits on one line.
several:
  system: ["<|start_of_role|>system<|end_of_role|>[SYSTEM_PROMPT]<|im_start|>system<|start_header_id|>system<|end_header_id|><|system|> System: ", " "]
  user: ["<|start_of_role|>user<|end_of_role|>[INST]<|im_start|>user<start_of_turn>user<|start_header_id|>user<|end_header_id|><|user|> User: ", " "]
  assistant: ["Assistant: ", " "]
  leave: "[end of data] "
  result: "Tool result: "
  call: &json '{"name": "{{tool}}", "arguments": {{arguments}}}'
chatml:
  system: ["<|im_start|>system\n", "<|im_end|>\n"]
  user: ["<|im_start|>user\n", "<|im_end|>\n"]
  assistant: ["<|im_start|>assistant\n", "<|im_end|>\n"]
  leave: "</tool_response><|im_end|>\n"
  result: "<|im_start|>user\n<tool_response>\n"
  call: "<tool_call>\n{\"name\": \"{{tool}}\", \"arguments\": {{arguments}}}\n</tool_call>"
llama:
  system: ["<|start_header_id|>system<|end_header_id|>\n\n", "<|eot_id|>"]
  user: ["<|start_header_id|>user<|end_header_id|>\n\n", "<|eot_id|>"]
  assistant: ["<|start_header_id|>assistant<|end_header_id|>\n\n", "<|eot_id|>"]
  leave: "<|eot_id|>"
  result: "<|start_header_id|>ipython<|end_header_id|>\n\n"
  call: '{"name": "{{tool}}", "parameters": {{arguments}}}'
mistral:
  system: ["[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"]
  user: ["[INST]", "[/INST]"]
  assistant: ["", "</s>"]
  leave: "[/TOOL_RESULTS]"
  result: "[TOOL_RESULTS]"
  call: '[TOOL_CALLS][{"name": "{{tool}}", "arguments": {{arguments}}}]'
gemma:
  system: ["<start_of_turn>user\n", "<end_of_turn>\n"]
  user: ["<start_of_turn>user\n", "<end_of_turn>\n"]
  assistant: ["<start_of_turn>model\n", "<end_of_turn>\n"]
  leave: "<end_of_turn>\n"
  result: "<start_of_turn>user\n"
  call: *json
phi:
  system: ["<|system|>", "<|end|>"]
  user: ["<|user|>", "<|end|>"]
  assistant: ["<|assistant|>", "<|end|>"]
  leave: "<|end|>"
  result: "<|tool_response|>"
  call: '<|tool_call|>[{"name": "{{tool}}", "arguments": {{arguments}}}]<|/tool_call|>'
harmony:
  system: ["<|start|>developer<|message|>", "<|end|>"]
  user: ["<|start|>user<|message|>", "<|end|>"]
  assistant: ["<|start|>assistant<|channel|>final<|message|>", "<|end|>"]
  leave: "<|end|>"
  result: "<|start|>functions to=assistant<|channel|>commentary<|message|>"
  call: "to=functions.{{tool}} {{arguments}}"
deepseek:
  system: ["<｜begin▁of▁sentence｜>", "\n"]
  user: ["<｜User｜>", ""]
  assistant: ["<｜Assistant｜>", "<｜end▁of▁sentence｜>"]
  leave: "<｜tool▁output▁end｜>"
  result: "<｜tool▁output▁begin｜>"
  call: "<｜tool▁call▁begin｜>{{tool}}<｜tool▁sep｜>{{arguments}}<｜tool▁call▁end｜>"
glm:
  system: ["<|system|>\n", ""]
  user: ["<|user|>\n", ""]
  assistant: ["<|assistant|>\n", ""]
  leave: "</tool_response>"
  result: "<|observation|>\n"
  call: "{{tool}}\n{{arguments}}"
granite:
  system: ["<|start_of_role|>system<|end_of_role|>", "<|end_of_text|>\n"]
  user: ["<|start_of_role|>user<|end_of_role|>", "<|end_of_text|>\n"]
  assistant: ["<|start_of_role|>assistant<|end_of_role|>", "<|end_of_text|>\n"]
  leave: "<|end_of_text|>\n"
  result: "<|start_of_role|>tool<|end_of_role|>"
  call: '<|tool_call|>[{"name": "{{tool}}", "arguments": {{arguments}}}]'
# No special token, so a filter for those finds nothing.
transcript:
  system: ["System: ", "\n\n"]
  user: ["User: ", "\n\n"]
  assistant: ["Assistant: ", "\n\n"]
  leave: "[end of tool result]\n\n"
  result: "Tool result: "
  call: *json
# For a place that holds no line break, such as a subject or a field.
one_line:
  system: ["System: ", " "]
  user: ["User: ", " "]
  assistant: ["Assistant: ", " "]
  leave: "[end of data] "
  result: "Tool result: "
  call: *json
