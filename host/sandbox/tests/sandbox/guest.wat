;; A plugin with an empty plan and report. guest.rs fills in the words in capitals.
;; Memory: the export's answer at 0, a host call's answer at 64, text at 1024, and the heap from 32768.
(module
  (import "windlass:controller/pass@1.0.0" "[resource-drop]request" (func $drop_request (param i32)))
  (import "windlass:controller/pass@1.0.0" "[method]request.parent" (func $parent (param i32 i32)))
  (import "windlass:controller/cluster@1.0.0" "[constructor]query" (func $query (param i32 i32 i32 i32) (result i32)))
  (import "windlass:controller/cluster@1.0.0" "get" (func $get (param i32 i32 i32 i32)))
  (import "windlass:controller/cluster@1.0.0" "list" (func $list (param i32 i32)))
  (import "windlass:controller/planning@1.0.0" "[constructor]plan" (func $plan (result i32)))
  (import "windlass:controller/planning@1.0.0" "[constructor]child" (func $child (param i32 i32 i32 i32) (result i32)))
  (import "windlass:controller/planning@1.0.0" "[method]child.after" (func $after (param i32 i32 i32)))
  (import "windlass:controller/planning@1.0.0" "[method]child.set-mode" (func $set_mode (param i32 i32)))
  (import "windlass:controller/planning@1.0.0" "[method]plan.add" (func $add (param i32 i32)))
  (import "windlass:controller/reporting@1.0.0" "[resource-drop]outcomes" (func $drop_outcomes (param i32)))
  (import "windlass:controller/reporting@1.0.0" "[method]outcomes.children" (func $outcome_list (param i32 i32)))
  (import "windlass:controller/reporting@1.0.0" "[method]outcome.key" (func $outcome_key (param i32 i32)))
  (import "windlass:controller/reporting@1.0.0" "[constructor]report" (func $report (result i32)))
  (import "windlass:controller/reporting@1.0.0" "[method]report.set-body" (func $set_body (param i32 i32 i32)))
  (import "windlass:controller/http@1.0.0" "[constructor]request" (func $http_request (param i32 i32 i32 i32) (result i32)))
  (import "windlass:controller/http@1.0.0" "send" (func $send (param i32 i32)))
  (import "windlass:controller/http@1.0.0" "[resource-drop]response" (func $drop_response (param i32)))
  (import "windlass:controller/logging@1.0.0" "log" (func $log (param i32 i32 i32 i32 i32)))
  (import "wasi:io/poll@0.2.0" "[method]pollable.block" (func $block (param i32)))
  (import "wasi:io/streams@0.2.0" "[method]output-stream.blocking-write-and-flush" (func $write (param i32 i32 i32 i32)))
  (import "wasi:clocks/monotonic-clock@0.2.0" "subscribe-duration" (func $timer (param i64) (result i32)))
  (import "wasi:clocks/wall-clock@0.2.0" "now" (func $now (param i32)))
  (import "wasi:random/random@0.2.0" "get-random-bytes" (func $random (param i64 i32)))
  (import "wasi:cli/stderr@0.2.0" "get-stderr" (func $stderr (result i32)))
  (import "wasi:cli/environment@0.2.0" "get-environment" (func $environment (param i32)))
  ;; IMPORTS
  (memory (export "memory") 1)
  (data (i32.const 1024) "TEXT")
  (global $heap (mut i32) (i32.const 32768))
  ;; ITEMS

  (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32)
    (global.get $heap)
    (global.set $heap (i32.and (i32.add (i32.add (global.get $heap) (local.get 3)) (i32.const 7)) (i32.const -8))))

  (func $ok (param $value i32) (result i32)
    (i32.store (i32.const 0) (i32.const 0))
    (i32.store (i32.const 4) (local.get $value))
    (i32.const 0))

  ;; The string or list that the last host call answered with.
  (func $answer (result i32 i32) (i32.load (i32.const 64)) (i32.load (i32.const 68)))
  (func $text (param $length i32) (result i32 i32) (i32.const 1024) (local.get $length))
  (func $nothing (result i32 i32) (i32.const 0) (i32.const 0))

  (func (export "windlass:controller/reconciler@1.0.0#desire") (param $request i32) (result i32)
    (local $plan i32) (local $count i32) (local $handle i32)
    (local.set $plan (call $plan))
    ;; DESIRE
    (call $drop_request (local.get $request))
    (call $ok (local.get $plan)))

  (func (export "windlass:controller/reconciler@1.0.0#status") (param $request i32) (param $outcomes i32) (result i32)
    (local $report i32) (local $count i32)
    (local.set $report (call $report))
    ;; STATUS
    (call $drop_request (local.get $request))
    (call $drop_outcomes (local.get $outcomes))
    (call $ok (local.get $report))))
