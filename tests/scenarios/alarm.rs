use clisbot::projections::Alarm;

use crate::stage::*;

/// A working agent's state, and its first deadline.
fn working() -> (Stage, Timestamp, Timer) {
    let mut stage = Stage::new();
    stage.say("go");
    let (due, timer) = stage.state.next_timer().unwrap();
    (stage, due, timer)
}

#[test]
fn a_timer_fires_at_its_deadline_and_only_once_the_alarm_is_set() {
    let (Stage { state, now, .. }, due, timer) = working();
    assert_eq!(Alarm::default().ring(&state, due), None);
    let mut alarm = Alarm::set(now);
    assert_eq!((alarm.ring(&state, now), alarm.next(&state)), (None, Some(due)));
    assert_eq!(alarm.ring(&state, due + 9 * SECOND), Some(timer));
}

#[test]
fn a_deadline_that_outlives_its_firing_does_not_spin() {
    let (Stage { state, now, .. }, due, timer) = working();
    let mut alarm = Alarm::set(now);
    let rings = [due, due + 99, due + 100].map(|time| alarm.ring(&state, time));
    assert_eq!(rings, [Some(timer.clone()), None, Some(timer)]);
}

#[test]
fn after_a_sleep_the_agents_are_heard_before_a_timer_fires() {
    let (Stage { state, now, .. }, due, timer) = working();
    let (mut alarm, woken) = (Alarm::set(now), due + HOUR);
    let rings = [now, woken, woken + 4999, woken + 5000].map(|time| alarm.ring(&state, time));
    assert_eq!(rings, [None, None, None, Some(timer)]);
}

#[test]
fn a_deadline_that_is_filed_late_is_not_taken_for_a_sleep() {
    let (Stage { state, now, .. }, due, timer) = working();
    let mut alarm = Alarm::set(now);
    assert_eq!(alarm.ring(&Default::default(), now), None);
    assert_eq!(alarm.ring(&state, due + HOUR), Some(timer));
}

#[test]
fn the_next_deadline_does_not_wait_on_the_one_before() {
    let (mut stage, due, _) = working();
    let mut alarm = Alarm::set(stage.now);
    assert!(alarm.ring(&stage.state, due).is_some());
    stage.finish("done");
    assert_eq!(alarm.next(&stage.state), stage.state.next_timer().map(|(due, _)| due));
}
