//! One reply in each protocol, whole and as a stream.

use itertools::Itertools;
use loops::settings::Protocol;
use serde_json::{Value, json};

use super::dialect::Part;
use super::{Request, Usage};

pub struct Reply<'a> {
    pub request: &'a Request,
    /// Of the request, to make ids from.
    pub number: usize,
    pub parts: Vec<Part>,
    pub ran_out: bool,
    pub usage: Usage,
}

impl Reply<'_> {
    pub fn whole(&self) -> Value {
        match self.request.protocol {
            Protocol::Anthropic => self.message(),
            Protocol::Responses => self.response(),
            Protocol::Chat => self.completion(),
        }
    }

    pub fn streamed(&self) -> String {
        let named = |event: &Value| {
            format!(
                "event: {}\ndata: {event}\n\n",
                event["type"].as_str().unwrap()
            )
        };
        match self.request.protocol {
            Protocol::Anthropic => self.message_events().iter().map(named).join(""),
            Protocol::Responses => self.response_events().iter().map(named).join(""),
            Protocol::Chat => {
                let chunks = self
                    .chunks()
                    .iter()
                    .map(|it| format!("data: {it}\n\n"))
                    .join("");
                chunks + "data: [DONE]\n\n"
            }
        }
    }

    fn numbered(&self) -> impl Iterator<Item = (String, &Part)> {
        let ids = (0..).map(|index| format!("{}_{index}", self.number));
        ids.zip(&self.parts)
    }

    /// The protocol's word for why the reply ended.
    fn stop<'a>(&self, [ran_out, calls, done]: [&'a str; 3]) -> &'a str {
        match self.parts.iter().any(Part::is_call) {
            _ if self.ran_out => ran_out,
            true => calls,
            false => done,
        }
    }

    fn message(&self) -> Value {
        let block = |(id, part): (String, &Part)| match part {
            Part::Text(text) => json!({"type": "text", "text": text}),
            Part::Thought(text) => json!({"type": "thinking", "thinking": "", "signature": text}),
            Part::Call { name, arguments } => {
                let input: Value = serde_json::from_str(arguments).unwrap_or_default();
                json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": input})
            }
            _ => unreachable!("only Codex has such tools"),
        };
        json!({
            "id": format!("msg_{}", self.number), "type": "message", "role": "assistant",
            "model": self.request.body["model"],
            "content": self.numbered().map(block).collect::<Value>(),
            "stop_reason": self.stop(["max_tokens", "tool_use", "end_turn"]),
            "stop_sequence": null,
            "usage": {
                "input_tokens": self.usage.input,
                "cache_read_input_tokens": self.usage.cache_read,
                "cache_creation_input_tokens": self.usage.cache_write,
                "output_tokens": self.usage.output,
            },
        })
    }

    fn message_events(&self) -> Vec<Value> {
        let mut message = self.message();
        let blocks = std::mem::replace(&mut message["content"], json!([]));
        let stop = message["stop_reason"].take();
        message["usage"]["output_tokens"] = 1.into();
        let mut events = vec![json!({"type": "message_start", "message": message})];
        for (index, part) in self.parts.iter().enumerate() {
            let mut block = blocks[index].clone();
            let (kind, field, content) = match part {
                Part::Text(text) => {
                    block["text"] = "".into();
                    ("text_delta", "text", text)
                }
                Part::Thought(text) => {
                    block["signature"] = "".into();
                    ("signature_delta", "signature", text)
                }
                Part::Call { arguments, .. } => {
                    block["input"] = json!({});
                    ("input_json_delta", "partial_json", arguments)
                }
                _ => unreachable!("only Codex has such tools"),
            };
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            events.extend(halves(content).map(|piece| {
                json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}})
            }));
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        events.push(json!({
            "type": "message_delta",
            "delta": {"stop_reason": stop, "stop_sequence": null},
            "usage": {"output_tokens": self.usage.output},
        }));
        events.push(json!({"type": "message_stop"}));
        events
    }

    fn response(&self) -> Value {
        let item = |(id, part): (String, &Part)| {
            let mut item = match part {
                Part::Text(text) => json!({
                    "type": "message", "role": "assistant",
                    "content": [{"type": "output_text", "text": text, "annotations": []}],
                }),
                Part::Call { name, arguments } => {
                    json!({"type": "function_call", "name": name, "arguments": arguments})
                }
                Part::Thought(text) => {
                    json!({"type": "reasoning", "summary": [], "encrypted_content": text})
                }
                Part::Namespaced { name, arguments } => json!({
                    "type": "function_call", "namespace": "mcp__loops", "name": name, "arguments": arguments,
                }),
                Part::Custom { name, input } => {
                    json!({"type": "custom_tool_call", "name": name, "input": input})
                }
            };
            if part.is_call() {
                item["call_id"] = format!("call_{id}").into();
            }
            item["id"] = format!("item_{id}").into();
            item["status"] = "completed".into();
            item
        };
        let usage = self.usage;
        json!({
            "id": format!("resp_{}", self.number), "object": "response",
            "model": self.request.body["model"],
            "status": self.stop(["incomplete", "completed", "completed"]),
            "error": null,
            "incomplete_details": self.ran_out.then(|| json!({"reason": "max_output_tokens"})),
            "output": self.numbered().map(item).collect::<Value>(),
            "usage": {
                "input_tokens": usage.all_input(),
                "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
                "output_tokens": usage.output,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage.all_input() + usage.output,
            },
        })
    }

    fn response_events(&self) -> Vec<Value> {
        let response = self.response();
        let begun =
            json!({"id": response["id"], "status": "in_progress", "output": [], "usage": null});
        let mut events = vec![json!({"type": "response.created", "response": begun})];
        for (index, item) in response["output"].as_array().unwrap().iter().enumerate() {
            for kind in ["response.output_item.added", "response.output_item.done"] {
                events.push(json!({"type": kind, "output_index": index, "item": item}));
            }
        }
        let end = format!("response.{}", response["status"].as_str().unwrap());
        events.push(json!({"type": end, "response": response}));
        events
    }

    fn completion(&self) -> Value {
        let (mut content, mut thought, mut calls) = (String::new(), None, Vec::new());
        for (id, part) in self.numbered() {
            match part {
                Part::Text(text) => content += text,
                Part::Thought(text) => thought = Some(text),
                Part::Call { name, arguments } => calls.push(json!({
                    "id": format!("call_{id}"), "type": "function",
                    "function": {"name": name, "arguments": arguments},
                })),
                _ => unreachable!("only Codex has such tools"),
            }
        }
        let usage = self.usage;
        json!({
            "id": format!("chatcmpl-{}", self.number), "object": "chat.completion",
            "model": self.request.body["model"],
            "choices": [{
                "index": 0,
                "message": {"role": "assistant", "content": content, "reasoning_content": thought, "tool_calls": calls},
                "finish_reason": self.stop(["length", "tool_calls", "stop"]),
            }],
            "usage": {
                "prompt_tokens": usage.all_input(),
                "prompt_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
                "completion_tokens": usage.output,
                "total_tokens": usage.all_input() + usage.output,
            },
        })
    }

    fn chunks(&self) -> Vec<Value> {
        let whole = self.completion();
        let choice = &whole["choices"][0];
        let content = halves(choice["message"]["content"].as_str().unwrap());
        let mut deltas =
            Vec::from(content.map(|piece| json!({"role": "assistant", "content": piece})));
        deltas[0]["reasoning_content"] = choice["message"]["reasoning_content"].clone();
        for (index, call) in choice["message"]["tool_calls"]
            .as_array()
            .unwrap()
            .iter()
            .enumerate()
        {
            let [first, second] = halves(call["function"]["arguments"].as_str().unwrap());
            let mut start = call.clone();
            start["index"] = index.into();
            start["function"]["arguments"] = first.into();
            let rest = json!({"index": index, "function": {"arguments": second}});
            deltas.extend([start, rest].map(|piece| json!({"tool_calls": [piece]})));
        }
        let chunk = |choices: Value, usage: &Value| {
            json!({
                "id": whole["id"], "object": "chat.completion.chunk", "model": whole["model"],
                "choices": choices, "usage": usage,
            })
        };
        let step = |delta: Value, finish: &Value| {
            chunk(
                json!([{"index": 0, "delta": delta, "finish_reason": finish}]),
                &Value::Null,
            )
        };
        let mut chunks: Vec<_> = deltas
            .into_iter()
            .map(|it| step(it, &Value::Null))
            .collect();
        chunks.push(step(json!({}), &choice["finish_reason"]));
        if self.request.body["stream_options"]["include_usage"] == true {
            chunks.push(chunk(json!([]), &whole["usage"]));
        }
        chunks
    }
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2))
        .into()
}
