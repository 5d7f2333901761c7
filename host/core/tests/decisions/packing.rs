use proptest::prelude::*;
use serde_json::json;
use windlass_core::object::{LabelSketch, Object, Packer, selector::Selector};

use crate::{seeded, site};

fn objects() -> impl Strategy<Value = Object> {
    let labels = prop::collection::btree_map("a|b|windlass\\.dev/plugin", "[xy]?", 0..3);
    (labels, "\\PC{0,40}", 1..2000usize, any::<bool>(), any::<u32>()).prop_map(
        |(labels, text, times, whole, version)| {
            let fields =
                json!([{"manager": "windlass/web/site", "operation": "Apply", "fieldsV1": {"f:spec": {&text: {}}}}]);
            let metadata = json!({
                "name": "a", "uid": text, "resourceVersion": version.to_string(), "generation": times,
                "labels": labels, "managedFields": fields,
            });
            let value = json!({"metadata": metadata, "spec": text.repeat(times)});
            Object::parse(&value.to_string(), &site(), whole).unwrap()
        },
    )
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_object_unpacks_as_it_was_whatever_was_packed_before(objects in prop::collection::vec(objects(), 1..4)) {
        let mut packer = Packer::default();
        let packed: Vec<_> = objects.iter().map(|object| packer.pack(object)).collect();
        for (packed, object) in packed.iter().zip(&objects) {
            prop_assert_eq!(format!("{:?}", packed.unpack()), format!("{object:?}"));
        }
    }

    #[test]
    fn the_sketch_never_hides_a_match(object in objects(), selector in "(a=x|a!=x|b=|b in \\(x,y\\)|!a|b)(,b=y|,a)?") {
        let selector: Selector = selector.parse().unwrap();
        let likely = Packer::default().pack(&object).sketch.may_satisfy(LabelSketch::demanded_by(&selector));
        prop_assert!(likely || !object.matches(&selector));
    }
}

#[test]
fn objects_that_are_alike_take_little_room_even_after_they_all_change() {
    let mut packer = Packer::default();
    let mut held = Vec::new();
    for shape in [1u64, 2] {
        let body: Vec<_> = (0..200).map(|index| windlass_core::object::quick_hash((shape, index))).collect();
        let object = |index: usize| json!({"metadata": {"name": index.to_string()}, "spec": body});
        held.extend((0..100).map(|index| packer.pack(&Object::from_value(&object(index), &site()).unwrap())));
    }
    assert!(held.iter().all(|packed| packed.size() * 10 < packed.unpack().size()));
}
