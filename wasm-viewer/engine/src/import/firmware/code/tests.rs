//! Instruction sequences that the demos do not reliably contain.

use proptest::prelude::*;

use super::super::memory::Segment;
use super::*;

const START_ADDRESS: u32 = 0x100;

/// Analyzes the function `code` without unwind tables. `following_code` lies directly after it.
fn analyze_function(set: InstructionSet, code: &[u16], following_code: &[u16]) -> FunctionAnalysis {
    let bytes = code.iter().chain(following_code).flat_map(|half| half.to_le_bytes()).collect();
    let memory =
        Memory { segments: vec![Segment { address: START_ADDRESS, file_offset: 0, bytes }] };
    let extent = START_ADDRESS..START_ADDRESS + 2 * code.len() as u32;
    let code_ranges = std::slice::from_ref(&extent);
    FunctionAnalysis::new(set, &memory, extent.clone(), code_ranges, &FrameRows::default())
}

/// Returns one character for each instruction, for the first of these that its rule satisfies:
///
/// - `R`: the frame pointer points at the function's frame record.
/// - `L`: the link register and the frame pointer have their values on entry.
/// - `l`: only the link register has.
/// - `S`: the return address is in a stack slot.
/// - `-`: the location of the return address is unknown.
/// - `?`: the instruction has no rule.
fn format_rules(analysis: &FunctionAnalysis) -> String {
    let format_rule = |instruction: &Instruction| match instruction.rule {
        Some(FrameRule { has_record: true, .. }) => 'R',
        Some(FrameRule { has_link: true, has_caller_fp: true, .. }) => 'L',
        Some(FrameRule { has_link: true, .. }) => 'l',
        Some(FrameRule { return_slot: Some(_), .. }) => 'S',
        Some(_) => '-',
        None => '?',
    };
    analysis.instructions.iter().map(format_rule).collect()
}

fn summarize_rules(set: InstructionSet, code: &[u16]) -> String {
    format_rules(&analyze_function(set, code, &[]))
}

fn get_rules(set: InstructionSet, code: &[u16]) -> Vec<FrameRule> {
    let instructions = analyze_function(set, code, &[]).instructions;
    instructions.iter().map(|instruction| instruction.rule.unwrap()).collect()
}

#[test]
fn a_conditional_epilogue_leaves_the_other_path_its_frame() {
    // push {r7, lr}; mov r7, sp; itt ne; popne.w {r7, lr}; bne.w far; bl far; pop {r7, pc}
    let code = [0xb580, 0x466f, 0xbf1c, 0xe8bd, 0x4080, 0xf001, 0xb800, 0xf001, 0xf800, 0xbd80];
    assert_eq!(summarize_rules(InstructionSet::Thumb, &code), "LLRRlRR");
}

#[test]
fn an_early_exit_after_a_call_that_never_returns_has_no_frame() {
    // cbz r0, 1f; push {r7, lr}; mov r7, sp; bl far; 1: bx lr
    let code = [0xb118, 0xb580, 0x466f, 0xf001, 0xf800, 0x4770];
    assert_eq!(summarize_rules(InstructionSet::Thumb, &code), "LLLRL");
}

#[test]
fn gccs_frame_pointer_is_no_record() {
    // push {r7, lr}; sub sp, #8; add r7, sp, #0; bl far; add sp, #8; pop {r7, pc}
    let code = [0xb580, 0xb082, 0xaf00, 0xf001, 0xf800, 0xb002, 0xbd80];
    assert_eq!(summarize_rules(InstructionSet::Thumb, &code), "LLLlSS");
    let rules = get_rules(InstructionSet::Thumb, &code);
    let sp_offsets: Vec<_> = rules.iter().map(|rule| rule.sp_offset).collect();
    assert_eq!(sp_offsets, [0, -8, -16, -16, -16, -8].map(Some));
    let FrameRule { fp_offset, return_slot, fp_slot, .. } = rules[4];
    assert_eq!((fp_offset, return_slot, fp_slot), (Some(-16), Some(-4), Some(-8)));
}

#[test]
fn an_outlined_thumb_epilogue_has_the_slots_that_it_pops() {
    // movs r0, #0; pop {r7, pc}
    let expected = FrameRule {
        sp_offset: Some(-8),
        max_sp_offset: -8,
        return_slot: Some(-4),
        fp_slot: Some(-8),
        ..FrameRule::default()
    };
    assert_eq!(get_rules(InstructionSet::Thumb, &[0x2000, 0xbd80]), [expected; 2]);
}

#[test]
fn risc_v_millicode_has_no_known_return_address() {
    // li a0, 0; jr t0
    assert_eq!(summarize_rules(InstructionSet::RiscV, &[0x4501, 0x8282]), "--");
}

#[test]
fn a_risc_v_leaf_that_saves_only_s0_has_no_record() {
    // addi sp, sp, -16; sw s0, 12(sp); addi s0, sp, 16; lw s0, 12(sp); addi sp, sp, 16; ret
    let code = [0x1141, 0xc622, 0x0800, 0x4432, 0x0141, 0x8082];
    assert_eq!(summarize_rules(InstructionSet::RiscV, &code), "LLLlLL");
}

#[test]
fn a_risc_v_frame_is_followed_through_an_outlined_prologue_and_epilogue() {
    // addi sp, sp, -16; jal t0, 1f; addi s0, sp, 16; jalr a0; jal t0, 2f; addi sp, sp, 16; ret
    let code = [0x1141, 0x02ef, 0x0100, 0x0800, 0x9502, 0x02ef, 0x00e0, 0x0141, 0x8082];
    // 1: sw ra, 12(sp); sw s0, 8(sp); jr t0; 2: lw ra, 12(sp); lw s0, 8(sp); jr t0
    let outlined = [0xc606, 0xc422, 0x8282, 0x40b2, 0x4422, 0x8282];
    assert_eq!(format_rules(&analyze_function(InstructionSet::RiscV, &code, &outlined)), "LLLRRLL");
}

#[test]
fn a_risc_v_record_may_be_saved_by_way_of_another_register() {
    // addi sp, sp, -288; addi a1, sp, 256; sw ra, 28(a1); sw s0, 24(a1); addi s0, sp, 288; jalr a0
    let prologue = [0x712d, 0x020c, 0xae23, 0x0015, 0xcd80, 0x1200, 0x9502];
    // addi a0, sp, 256; lw ra, 28(a0); lw s0, 24(a0); ret
    let epilogue = [0x0208, 0x2083, 0x01c5, 0x4d00, 0x8082];
    assert_eq!(
        summarize_rules(InstructionSet::RiscV, &[&prologue[..], &epilogue].concat()),
        "LLLLLRRRRL"
    );
}

#[test]
fn a_case_may_lie_before_its_jump() {
    // push {r7, lr}; mov r7, sp; b 1f; pop {r7, pc}; 1: mov pc, r0
    assert_eq!(
        summarize_rules(InstructionSet::Thumb, &[0xb580, 0x466f, 0xe000, 0xbd80, 0x4687]),
        "LLRRR"
    );
}

proptest! {
    #[test]
    fn any_bytes_can_be_analyzed(halfwords in prop::collection::vec(any::<u16>(), 0..200)) {
        for set in [InstructionSet::Thumb, InstructionSet::RiscV] {
            prop_assert!(summarize_rules(set, &halfwords).len() <= halfwords.len());
        }
    }
}
