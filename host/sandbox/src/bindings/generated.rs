//! What Wasmtime generates from the WIT.

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "full-plugin",
    imports: {
        "windlass:controller/cluster.get": async | trappable,
        "windlass:controller/cluster.list": async | trappable,
        "windlass:controller/cluster.get-child": async | trappable,
        "windlass:controller/cluster.list-children": async | trappable,
        "windlass:controller/reporting.[method]outcome.object": async | trappable,
        "windlass:controller/reporting.[method]outcome.select": async | trappable,
        "windlass:controller/http.send": async | trappable,
        "windlass:controller/journal": async | trappable,
        "windlass:controller/credentials.token": async | trappable,
        default: trappable,
    },
    exports: { default: async },
    with: {
        "windlass:controller/pass.request": windlass_core::abi::guest::Request,
        "windlass:controller/cluster.query": windlass_core::abi::guest::Query,
        "windlass:controller/planning.child": windlass_core::abi::plan::Child,
        "windlass:controller/planning.plan": windlass_core::abi::plan::Plan,
        "windlass:controller/reporting.outcome": super::handles::OutcomeAt,
        "windlass:controller/reporting.outcomes": super::handles::SharedOutcomes,
        "windlass:controller/reporting.report": windlass_core::abi::report::Report,
        "windlass:controller/admission.review": windlass_core::abi::admission::Review,
        "windlass:controller/admission.verdict": windlass_core::abi::admission::Verdict,
        "windlass:controller/http.request": windlass_core::abi::guest::HttpRequest,
        "windlass:controller/http.response": windlass_core::abi::guest::HttpResponse,
    },
});

pub use self::windlass::controller as wit;
