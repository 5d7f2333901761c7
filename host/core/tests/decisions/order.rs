use proptest::prelude::*;
use windlass_core::children::order::{find_cycle, removal_order, waves};

use crate::seeded;

fn graphs() -> impl Strategy<Value = Vec<Vec<usize>>> {
    (1..9_usize).prop_flat_map(|size| prop::collection::vec(prop::collection::vec(0..size, 0..3), size))
}

fn without_cycles(mut graph: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
    graph.iter_mut().enumerate().for_each(|(child, after)| after.retain(|earlier| *earlier > child));
    graph
}

/// The wave of each child, if every child is in one.
fn ranks(graph: &[Vec<usize>]) -> Option<Vec<usize>> {
    let waves = waves(&graph.iter().map(Vec::as_slice).collect::<Vec<_>>());
    (0..graph.len()).map(|child| waves.iter().position(|wave| wave.contains(&child))).collect()
}

fn removal_ranks(graph: &[Vec<usize>]) -> Option<Vec<usize>> {
    let keys: Vec<String> = (0..graph.len()).map(|child| child.to_string()).collect();
    let after: Vec<Vec<String>> = graph.iter().map(|after| after.iter().map(ToString::to_string).collect()).collect();
    ranks(&removal_order(&keys.iter().zip(&after).map(|(key, after)| (key.as_str(), &after[..])).collect::<Vec<_>>()))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_child_is_written_after_and_deleted_before_those_that_it_follows(graph in graphs().prop_map(without_cycles)) {
        let (written, deleted) = (ranks(&graph).unwrap(), removal_ranks(&graph).unwrap());
        for (child, after) in graph.iter().enumerate() {
            prop_assert!(after.iter().all(|&earlier| written[earlier] < written[child] && deleted[child] < deleted[earlier]));
        }
    }

    #[test]
    fn a_cycle_is_found_exactly_when_there_is_no_order(graph in graphs()) {
        let cycle = find_cycle(&graph.iter().map(Vec::as_slice).collect::<Vec<_>>());
        prop_assert_eq!(cycle.is_some(), ranks(&graph).is_none());
        if let Some(cycle) = cycle {
            prop_assert!(cycle.first() == cycle.last() && cycle.windows(2).all(|link| graph[link[0]].contains(&link[1])));
        }
    }

    #[test]
    fn marks_that_form_a_cycle_do_not_stop_deletion(graph in graphs()) {
        prop_assert!(removal_ranks(&graph).is_some());
    }
}
